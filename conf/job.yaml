# A whole launch: mpiexec.rollcall --job job.yaml. See rollcall.yaml(5).

# Any long option may stand here. One that is for a program holds for all that do not have their own.
hosts: [a:4, b:4]
label: yes
env:
  CASE: channel-flow

programs:
  - command: [./manager, --input, "case 1.dat"]
    np: 1

  # Without np, a program takes the slots that are left.
  - command: ./worker --quiet
    bind-to: core
    env:
      LOG_LEVEL: 2
