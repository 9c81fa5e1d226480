"""The cluster barrier plugin alone: generated kernels keep only its protocol, and would not pass other constraints."""

import wavepass
import wavepass_cluster_barrier

REGISTRY = wavepass.Registry()
REGISTRY.register(wavepass_cluster_barrier, "cluster_barrier")


def findings(text):
    return wavepass.check(wavepass.parse(text, "asm", registry=REGISTRY), registry=REGISTRY)


def severity(text):
    """`proven`, `warning` or `error`."""
    return next((each.severity for each in findings(text)), "proven")
