"""Prints a CalculiX job: a 100 x 10 x 10 mm steel cantilever of bricks, N across, with 100 N at its tip."""
import sys

n = int(sys.argv[1])


def node(i: int, j: int, k: int) -> int:
    return 1 + k + (n + 1) * (j + (n + 1) * i)


across = [(j, k) for j in range(n + 1) for k in range(n + 1)]
print("*NODE")
for i in range(10 * n + 1):
    for j, k in across:
        print(f"{node(i, j, k)}, {10 * i / n:.6f}, {10 * j / n:.6f}, {10 * k / n:.6f}")
print("*ELEMENT, TYPE=C3D8I, ELSET=BEAM")
for i in range(10 * n):
    for j, k in across:
        if j < n and k < n:
            corners = [node(i + a, j + b, k + c) for c in (0, 1) for a, b in ((0, 0), (1, 0), (1, 1), (0, 1))]
            print(node(i, j, k), *corners, sep=", ")
for name, i in ("ROOT", 0), ("TIP", 10 * n):
    print(f"*NSET, NSET={name}", *(node(i, j, k) for j, k in across), sep="\n")
print(f"""*MATERIAL, NAME=STEEL
*ELASTIC
210000, 0.3
*SOLID SECTION, ELSET=BEAM, MATERIAL=STEEL
*BOUNDARY
ROOT, 1, 3
*STEP
*STATIC
*CLOAD
TIP, 3, {-100 / len(across):.6f}
*NODE PRINT, NSET=TIP
U
*END STEP""")
