"""NumPy with large temporaries: heat spreading over a grid."""
# needs: numpy

import numpy as np

grid = np.zeros((500, 500))
grid[250, 250] = 1000
for _ in range(900):
    neighbor_sum = np.roll(grid, 1, 0) + np.roll(grid, -1, 0) + np.roll(grid, 1, 1) + np.roll(grid, -1, 1)
    grid = grid * 0.6 + neighbor_sum * 0.1
print(round(float(grid.max()), 6))
