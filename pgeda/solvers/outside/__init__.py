"""Complete search by other libraries, which the extra `solvers` installs. Each runs in a process of its own."""
