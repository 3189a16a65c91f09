"""Reading the files of `duecall apply` and `duecall import`."""
