"""The fulfilment job on other engines. Each peer's file says what it leaves undone."""
