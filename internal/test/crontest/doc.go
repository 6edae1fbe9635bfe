// Package crontest runs the cb binary under real cron daemons. That takes root and five
// minutes, so its test is skipped unless it is given -cron.
package crontest
