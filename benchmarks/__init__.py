"""What `pagefault bench` runs."""
