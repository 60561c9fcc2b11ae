"""The channel emulator."""
