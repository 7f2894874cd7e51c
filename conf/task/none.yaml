# Train, and score nothing.
name: none
