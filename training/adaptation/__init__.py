"""The methods of `training.adapt`. Each has a module with `options()` and `adapt(args, end)`."""
