"""From a file, a DataFrame or an array to data."""
