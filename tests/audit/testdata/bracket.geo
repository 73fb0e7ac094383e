SetFactory("OpenCASCADE");
Box(1) = {0, 0, 0, 60, 30, 5};
Cylinder(2) = {45, 15, -1, 0, 0, 7, 5};
BooleanDifference{Volume{1}; Delete;}{Volume{2}; Delete;}
Mesh.MeshSizeMax = 3;
