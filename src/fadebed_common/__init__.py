"""What the server, the emulator and the clients share."""
