package stacktest

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"feeder/internal/localstack"
)

// The one user of a SecureKafka broker, under PLAIN, SCRAM-SHA-256 and SCRAM-SHA-512.
const (
	KafkaUser     = "feeder"
	KafkaPassword = "kafka-test-secret"
)

// secureKafkaProperties takes the three listeners' addresses, the user and the password.
const secureKafkaProperties = `process.roles=broker,controller
node.id=1
listeners=SASL_SSL://%[1]s,PLAINTEXT://%[2]s,CONTROLLER://%[3]s
listener.security.protocol.map=SASL_SSL:SASL_SSL,PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT
controller.listener.names=CONTROLLER
controller.quorum.voters=1@%[3]s
log.dirs=data
offsets.topic.replication.factor=1
offsets.topic.num.partitions=1
group.initial.rebalance.delay.ms=0
ssl.keystore.type=PEM
ssl.keystore.location=identity.pem
sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-256,SCRAM-SHA-512
listener.name.sasl_ssl.plain.sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule required user_%[4]s="%[5]s";
listener.name.sasl_ssl.scram-sha-256.sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required;
listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required;
`

// SecureKafka starts a broker of the test's own that asks for TLS and SASL.
// It returns the broker's address, and settings that trust its certificate.
func SecureKafka(tb testing.TB) (string, *tls.Config) {
	tb.Helper()
	// The shared broker brings the install that this one runs from.
	installed := localstack.Program{Name: "kafka", Version: Up(tb, open(Home(tb)), localstack.Kafka)[0].Version}
	identity, roots, err := SelfSigned()
	if err != nil {
		tb.Fatal(err)
	}
	trust := &tls.Config{RootCAs: roots}
	s := Private(tb)
	s.Extra = append(s.Extra, localstack.Definition{
		Service:    localstack.Kafka,
		Program:    installed,
		Ports:      localstack.Ports{localstack.MainPort: 0, "internal": 0, "controller": 0},
		Listening:  "Kafka Server started",
		StopSignal: syscall.SIGKILL,
		Probe: func(ctx context.Context, ports localstack.Ports) error {
			conn, err := (&tls.Dialer{Config: trust}).DialContext(ctx, "tcp", ports.Address(localstack.MainPort))
			if err != nil {
				return err
			}
			return conn.Close()
		},
		Command: func(ctx context.Context, in localstack.Instance) (localstack.Command, error) {
			return secureKafkaCommand(ctx, in, installed, identity)
		},
	})
	return Up(tb, s, localstack.Kafka)[0].Address, trust
}

func secureKafkaCommand(
	ctx context.Context, in localstack.Instance, kafka localstack.Program, identity []byte,
) (localstack.Command, error) {
	const config = "server.properties"
	properties := fmt.Appendf(nil, secureKafkaProperties,
		in.Ports.Address(localstack.MainPort), in.Ports.Address("internal"), in.Ports.Address("controller"), KafkaUser, KafkaPassword)
	err := errors.Join(
		os.WriteFile(filepath.Join(in.Dir, config), properties, 0o600),
		os.WriteFile(filepath.Join(in.Dir, "identity.pem"), identity, 0o600))
	if err != nil {
		return localstack.Command{}, err
	}
	javas, _ := filepath.Glob(in.Path(localstack.Program{Name: "java", Version: "*"}, "lib", "jvm", "bin", "java"))
	if len(javas) == 0 {
		return localstack.Command{}, errors.New("the local stack has no Java installed")
	}
	run := func(args ...string) localstack.Command {
		return localstack.Command{Args: slices.Concat([]string{
			javas[len(javas)-1], "-Xmx384m", "-Djava.net.preferIPv4Stack=true", "-cp", in.Path(kafka, "libs", "*"),
		}, args)}
	}
	if in.Fresh {
		user := fmt.Sprintf("=[name=%s,password=%s]", KafkaUser, KafkaPassword)
		err = run("kafka.tools.StorageTool", "format", "--cluster-id=ZmVlZGVyLXRlc3Qtc2FzbA", "--config", config,
			"--add-scram", "SCRAM-SHA-256"+user, "--add-scram", "SCRAM-SHA-512"+user).Run(ctx, in.Dir)
	}
	return run("kafka.Kafka", config), err
}
