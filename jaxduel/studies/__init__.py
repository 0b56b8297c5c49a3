"""Studies: sweep files with claims, which are judged on their runs."""
