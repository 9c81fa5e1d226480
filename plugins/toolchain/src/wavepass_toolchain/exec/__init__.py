"""`wavepass exec`: an unedited program under the hook, on an emulated device, or both."""
