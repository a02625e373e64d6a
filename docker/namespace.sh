#!/bin/sh
# Makes the namespace "default" unless it exists. The server opens its port a little before it answers.
for _ in $(seq 60); do
  temporal operator namespace describe --namespace default && exit
  temporal operator namespace create --namespace default --retention 720h || sleep 2
done
exit 1
