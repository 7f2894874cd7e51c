"""The data that ships with wicexp."""
