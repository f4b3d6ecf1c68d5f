// Package cputime reads how much CPU time has been used. Only differences mean anything.
package cputime
