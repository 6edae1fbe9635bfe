// Package linetest runs crontab lines under dash, bash and BusyBox's ash, with cb and without.
// A line must do the same both ways, and cb must judge it as docs/steps.md says.
package linetest
