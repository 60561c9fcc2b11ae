# Your own task and policy. Their paths are relative to this file.
rounds: 10
task: {name: cnn_task.py, samples: 200}
policy: {name: quantile_policy.py, share: 0.7}
training: {learning_rate: 0.005, batch_size: 20}
