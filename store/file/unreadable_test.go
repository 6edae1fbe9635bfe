package file

import (
	"bytes"
	"testing"

	bolt "go.etcd.io/bbolt"

	"cb/store/internal/wire"
	"cb/store/storetest"
)

// A value whose checksum fails is damage to the file. These values are sound, and still do not read.
func TestUnreadableValues(t *testing.T) {
	faults := map[string]storetest.Fault{}
	for _, bucket := range []string{circuitsBucket, historyBucket, outputBucket, pastBucket} {
		faults["newer in "+bucket] = storetest.Fault{Spoil: reseal(bucket, wire.CurrentVersion+1), Newer: bucket == circuitsBucket}
		faults["malformed in "+bucket] = storetest.Fault{Spoil: reseal(bucket, wire.CurrentVersion)}
	}
	storetest.RunFaults(t, newPath, faults)
}

// reseal gives each of the spoiled circuit's values in a bucket a version, and a body that is none.
func reseal(bucket string, version byte) func(*testing.T, string) {
	return func(t *testing.T, path string) {
		editBolt(t, path, nil, func(tx *bolt.Tx) error {
			b, name := tx.Bucket([]byte(bucket)), []byte(storetest.Spoiled)
			var keys [][]byte
			cursor := b.Cursor()
			for key, _ := cursor.Seek(name); bytes.HasPrefix(key, name); key, _ = cursor.Next() {
				keys = append(keys, bytes.Clone(key))
			}
			for _, key := range keys {
				must(t, b.Put(key, wire.Seal(version, key, []byte{0xff})))
			}
			return nil
		})
	}
}
