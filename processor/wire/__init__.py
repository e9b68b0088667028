"""What travels on the users' topics: envelopes, payloads and their schemas."""
