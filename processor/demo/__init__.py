"""`saga demo`: the fulfilment example on real services, through a kill -9, and checked."""
