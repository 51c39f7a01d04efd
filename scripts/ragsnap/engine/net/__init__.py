"""HTTP, deadlines and retries."""
