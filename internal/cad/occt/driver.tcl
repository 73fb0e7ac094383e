# Runs one line of Tcl after another at the global level. Each answer is one
# line that starts with the mark; whatever else OpenCASCADE prints is noise.
# A Draw object is a Tcl variable, so a proc reaches a global shape by upvar.

proc mass {report} {
    regexp {Mass :\s+(\S+).*?X =\s+(\S+)\s+Y =\s+(\S+)\s+Z =\s+(\S+)} $report -> m x y z
    list $m $x $y $z
}

proc countOf {name kind} {
    upvar #0 $name s
    regexp "\\m$kind +: (\\d+)" [nbshapes s -t] -> n
    return $n
}

# args is the precision, if any.
proc area {name args} {
    upvar #0 $name s
    mass [sprops s {*}$args -full]
}

proc volume {name args} {
    upvar #0 $name s
    mass [vprops s {*}$args -full]
}

proc extent {name} {
    upvar #0 $name s
    bounding s -optimal -noTriangulation
}

proc values {args} {
    lmap name $args { uplevel 1 [list dval $name] }
}

# The first word of a geometry's dump that names its kind.
proc kind {dump kinds} {
    if {[regexp -line "^($kinds)" $dump -> word]} { return $word }
    return other
}

# Prints a face, then each of its edges. See topology.go for the fields.
proc face {name} {
    upvar #0 $name f
    mksurface surface f
    set text [dump surface]
    set out [list F [kind $text {Plane|Cyl|Con|Sph|Tor|BSplineS|BezierS|SurfaceOf|Offset}] [string match *REVERSED* [dtyp f]]]
    lappend out {*}[area $name 1e-9] {*}[extent $name]
    if {![regexp {Cyl.*Origin :(\S+), (\S+), (\S+)\s+Axis   :(\S+), (\S+), (\S+)} $text -> ox oy oz ax ay az]} {
        lassign {0 0 0 0 0 0} ox oy oz ax ay az
    }
    if {![regexp {Radius :(\S+)} $text -> radius]} { set radius 0 }
    set us {}
    set vs {}
    set edges {}
    set i 0
    foreach edgeName [uplevel #0 [list explode $name e]] {
        incr i
        upvar #0 $edgeName e
        mk2dcurve trace e f
        bounds trace first last
        foreach at {first last (first+last)/2} {
            2dcvalue trace $at u v
            lappend us [dval u]
            lappend vs [dval v]
        }
        if {[catch {mkcurve curve e}]} continue
        svalue surface u v x y z ux uy uz vx vy vz
        lappend edges E [kind [dump curve] {Line|Circle|Ellipse|BSplineC|BezierC}] [string match *REVERSED* [dtyp e]] $i
        lappend edges [lindex [mass [lprops e -full]] 0] {*}[values ux uy uz vx vy vz]
        bounds curve first last
        foreach at {first last (first+last)/2} {
            cvalue curve $at x y z ux uy uz
            lappend edges {*}[values x y z]
        }
        lappend edges {*}[values ux uy uz]
    }
    set low [tcl::mathfunc::min {*}$us]
    set high [tcl::mathfunc::max {*}$us]
    svalue surface [expr {($low + $high) / 2}] [expr {([tcl::mathfunc::min {*}$vs] + [tcl::mathfunc::max {*}$vs]) / 2}] x y z ux uy uz vx vy vz
    concat $out $ox $oy $oz $ax $ay $az $radius [expr {$high - $low}] [values x y z ux uy uz vx vy vz] $edges
}

# The name, in hexadecimal, and the numbers of solids and faces of each part under a label of a document.
proc leaves {name label instance} {
    upvar #0 $name doc
    if {[catch {GetName doc $label} title]} { set title "" }
    set target [XGetReferredShape doc $label]
    if {$target ne ""} { return [leaves $name $target $title] }
    set out {}
    foreach child [Children doc $label] {
        if {[XGetReferredShape doc $child] ne ""} { lappend out {*}[leaves $name $child ""] }
    }
    if {$out ne ""} { return $out }
    XGetShape s doc $label
    if {$title in {"" SOLID COMPOUND}} { set title $instance }
    regexp {\mSOLID +: (\d+)} [nbshapes s -t] -> solids
    regexp {\mFACE +: (\d+)} [nbshapes s -t] -> faces
    list x[binary encode hex [encoding convertto utf-8 $title]] $solids $faces
}

proc serve {} {
    gets stdin mark
    while {[gets stdin line] >= 0} {
        set failed [catch {uplevel #0 $line} answer]
        puts "\n$mark $failed [string map {\n { } \r { }} $answer]"
        flush stdout
    }
}

serve
