"""OpenMM on OpenCL: a box of water with PME. Prints the energy before and after some steps: `water.py [STEPS]`."""

import sys

import openmm
from openmm import app, unit

field = app.ForceField("tip3p.xml")
box = app.Modeller(app.Topology(), [])
box.addSolvent(field, boxSize=openmm.Vec3(2, 2, 2) * unit.nanometer)
system = field.createSystem(
    box.topology,
    nonbondedMethod=app.PME,
    nonbondedCutoff=0.9 * unit.nanometer,
    constraints=app.HBonds,
)
integrator = openmm.VerletIntegrator(0.001 * unit.picosecond)
platform = openmm.Platform.getPlatformByName("OpenCL")
context = openmm.Context(system, integrator, platform)
context.setPositions(box.positions)
for steps in (0, int(sys.argv[1]) if sys.argv[1:] else 20):
    integrator.step(steps)
    energy = context.getState(energy=True).getPotentialEnergy()
    print(f"{energy.value_in_unit(unit.kilojoule_per_mole):.3g}")
