"""The parts of the soak. They drive the `saga` command from outside, and share no code with the engine."""
