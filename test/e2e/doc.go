// Package e2e is the harness of the end-to-end tests, which drive Feeder as its users do: through its commands, against real servers.
//
// The tests are in the folders below, one for each subject. A test starts with NewProject or one of its siblings, which gives it a
// folder and a site of its own. A helper that only one subject needs belongs in that subject's folder.
package e2e
