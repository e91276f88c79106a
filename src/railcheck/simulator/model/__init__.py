"""The modelled hardware and software. Faults and commands change it; all output derives from it."""
