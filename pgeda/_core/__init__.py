"""What every other package uses: kernels' decorators, random streams, checks, limits and small helpers."""
