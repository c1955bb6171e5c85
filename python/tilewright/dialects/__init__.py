"""A module for each dialect, with a class and a function that build each of its ops."""
