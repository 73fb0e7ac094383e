package audit

// Read lets the tests verify thousands of logs without a file for each.
var Read = read
