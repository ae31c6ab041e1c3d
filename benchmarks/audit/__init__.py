"""Whether default fits reach the best validation loss, and report it truly, on awkward and real data."""
