// A 60 x 60 x 5 mm plate with a bore and four holes.
SetFactory("OpenCASCADE");
Box(1) = {0, 0, 0, 60, 60, 5};
Cylinder(2) = {30, 30, -1, 0, 0, 7, 11.25};
For i In {0:3}
  Cylinder(3 + i) = {14.5 + 31 * (i % 2), 14.5 + 31 * Floor(i / 2), -1, 0, 0, 7, 1.7};
EndFor
BooleanDifference(7) = {Volume{1}; Delete;}{Volume{2:6}; Delete;};
Printf("volume %.1f", Mass Volume{7});
