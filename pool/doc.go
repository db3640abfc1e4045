// Package pool chooses a backend for each request and judges backends by how their requests go.
package pool
