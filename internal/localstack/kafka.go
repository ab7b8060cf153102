package localstack

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
)

const (
	kafkaVersion        = "4.3.1"
	kafkaControllerPort = "controller"
)

const kafkaDependencies = `
<dependency><groupId>org.apache.kafka</groupId><artifactId>kafka_2.13</artifactId><version>` + kafkaVersion + `</version></dependency>
<dependency><groupId>org.slf4j</groupId><artifactId>slf4j-simple</artifactId><version>1.7.36</version></dependency>
`

// kafkaProperties takes the broker's address and the controller's.
const kafkaProperties = `process.roles=broker,controller
node.id=1
listeners=PLAINTEXT://%[1]s,CONTROLLER://%[2]s
controller.listener.names=CONTROLLER
controller.quorum.voters=1@%[2]s
log.dirs=data
offsets.topic.replication.factor=1
offsets.topic.num.partitions=1
transaction.state.log.replication.factor=1
transaction.state.log.min.isr=1
group.initial.rebalance.delay.ms=0
`

func kafka() Definition {
	program := JavaLibraries("kafka", kafkaVersion, kafkaDependencies)
	return Definition{
		Service:   Kafka,
		Program:   program,
		Ports:     Ports{MainPort: 9092, kafkaControllerPort: 9093},
		Listening: "Kafka Server started",
		Probe:     probeKafka,
		Command: func(ctx context.Context, in Instance) (Command, error) {
			const config = "server.properties"
			properties := fmt.Appendf(nil, kafkaProperties, in.Ports.Address(MainPort), in.Ports.Address(kafkaControllerPort))
			if err := os.WriteFile(filepath.Join(in.Dir, config), properties, 0o600); err != nil {
				return Command{}, err
			}
			run := func(args ...string) Command {
				return Command{Env: []string{utf8Locale()}, Args: slices.Concat([]string{
					in.Path(java(), javaHome, "bin", "java"), "-Xmx384m", "-Djava.net.preferIPv4Stack=true",
					"-Dorg.slf4j.simpleLogger.showDateTime=true", "-Dorg.slf4j.simpleLogger.dateTimeFormat=yyyy-MM-dd'T'HH:mm:ss.SSS",
					"-cp", in.Path(program, "libs", "*"),
				}, args)}
			}
			if in.Fresh {
				format := run("kafka.tools.StorageTool", "format", "--cluster-id="+newKafkaClusterID(), "--config", config)
				if err := format.Run(ctx, in.Dir); err != nil {
					return Command{}, err
				}
			}
			return run("kafka.Kafka", config), nil
		},
	}
}

func newKafkaClusterID() string {
	return base64.RawURLEncoding.EncodeToString([]byte(rand.Text())[:16])
}

// probeKafka asks for metadata, which lists the broker only once it may host partitions.
func probeKafka(ctx context.Context, ports Ports) error {
	request := []byte{
		0, 0, 0, 15, // length
		0, 3, 0, 4, // Metadata, version 4
		0, 0, 0, 1, // correlation id
		0, 0, // empty client id
		0, 0, 0, 0, // no topics
		0, // create none
	}
	// The reply starts with its length, the correlation id, a throttle time and the number of brokers.
	reply, err := Exchange(ctx, ports.Address(MainPort), request, 16)
	if err == nil && binary.BigEndian.Uint32(reply[12:]) != 1 {
		return errors.New("the broker has not joined its cluster")
	}
	return err
}
