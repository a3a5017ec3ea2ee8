"""Solves a Poisson problem with hypre's multigrid, and with MUMPS, which calls MPI from Fortran."""

from petsc4py import PETSc

SIDE = 40
matrix = PETSc.Mat().createAIJ([SIDE * SIDE] * 2, nnz=5)
for row in range(*matrix.getOwnershipRange()):
    y, x = divmod(row, SIDE)
    matrix[row, row] = 4
    for near_x, near_y in (x - 1, y), (x + 1, y), (x, y - 1), (x, y + 1):
        if 0 <= near_x < SIDE and 0 <= near_y < SIDE:
            matrix[row, near_y * SIDE + near_x] = -1
matrix.assemble()
solution, load = matrix.createVecs()
load.set(1)

for name, method, preconditioner in ("hypre", "cg", "hypre"), ("mumps", "preonly", "lu"):
    solver = PETSc.KSP().create()
    solver.setOperators(matrix)
    solver.setType(method)
    solver.setTolerances(rtol=1e-12)
    solver.getPC().setType(preconditioner)
    if name == "mumps":
        solver.getPC().setFactorSolverType("mumps")
    solver.solve(load, solution)
    assert solver.getConvergedReason() > 0
    PETSc.Sys.Print(f"{name}: {solver.getIterationNumber()} iterations, norm {solution.norm():.10g}")
