package stub

const sysSeccomp = 317
