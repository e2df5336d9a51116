"""Each command as a function. `heeded` exports these names; the packages below this one are not public."""
