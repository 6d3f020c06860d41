"""Which baskets count now: the stream's recent past, and the schedule that cuts it."""
