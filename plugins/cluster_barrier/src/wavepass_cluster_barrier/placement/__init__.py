"""Where handshakes go and the code they become. It shares no logic with `pairing`, which judges the result."""
