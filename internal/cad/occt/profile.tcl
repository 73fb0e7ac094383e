# Reads flat faces back as outlines. See profile.go for the fields.

proc describeEdge {name} {
    upvar #0 $name e
    if {[catch {mkcurve curve e}]} { return {} }
    set type [kind [dump curve] {Line|Circle|Ellipse}]
    set out [list $type [string match *REVERSED* [dtyp e]]]
    if {$type eq "other"} {
        convert spline curve
        regexp {\d+} [tobezier piece spline] count
        lappend out $count
        for {set i 1} {$i <= $count} {incr i} {
            set text [dump piece_$i]
            if {[string match -nocase *rational* $text]} { error "a rational spline cannot be part of this sketch" }
            set poles [regexp -all -inline -line {^ *\d+ : (\S+), (\S+), (\S+)} $text]
            lappend out [expr {[llength $poles] / 4}]
            foreach {- x y z} $poles { lappend out $x $y $z }
        }
        return $out
    }
    bounds curve first last
    foreach at {first (first+last)/2 last} {
        cvalue curve $at x y z
        lappend out {*}[values x y z]
    }
    cvalue curve 0 x y z ux uy uz vx vy vz
    concat $out [values x y z ux uy uz vx vy vz]
}

proc contour {wire face} {
    uplevel #0 [list wexplo $wire $face]
    set out {}
    for {set i 1} {$i <= [countOf $wire EDGE]} {incr i} { lappend out {*}[describeEdge WEDGE_$i] }
    return $out
}

# The point of a face that is nearest to a vertex, and the surface's two derivatives there.
proc nearest {faceName vertexName} {
    upvar #0 $faceName f $vertexName p
    distmini gap f p
    if {[string match *EDGE* [dtyp gap]]} { explode gap v; copy gap_1 gap }
    mkpoint foot gap
    coord foot x y z
    set out [values x y z]
    mksurface surface f
    parameters surface x y z 1e-3 u v
    svalue surface u v x y z ux uy uz vx vy vz
    concat $out [string match *REVERSED* [dtyp f]] [values ux uy uz vx vy vz]
}
