package stacktest

import (
	"context"
	"database/sql"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/go-sql-driver/mysql"

	"feeder/internal/localstack"
)

// MySQL is a MySQL server.
const MySQL localstack.Service = "mysql"

func mysqlServer() localstack.Definition {
	program := localstack.CondaProgram("mysql", "mysql-server", "9.6.0")
	return localstack.Definition{
		Service:   MySQL,
		Program:   program,
		Ports:     localstack.Ports{localstack.MainPort: 0},
		Listening: "ready for connections",
		Probe:     probeDatabase(MySQL),
		Command: func(ctx context.Context, in localstack.Instance) (localstack.Command, error) {
			args := []string{
				in.Path(program, "bin", "mysqld"), "--no-defaults", "--basedir=" + in.Path(program), "--datadir=" + in.Data,
				"--innodb-buffer-pool-size=64M", "--innodb-redo-log-capacity=32M", "--innodb-log-buffer-size=8M",
				"--innodb-flush-method=nosync", "--innodb-flush-log-at-trx-commit=0", "--innodb-doublewrite=OFF",
				"--innodb-use-native-aio=OFF", "--performance-schema=OFF", "--skip-log-bin",
			}
			if os.Geteuid() == 0 {
				args = append(args, "--user=root")
			}
			if in.Fresh {
				if err := initMySQL(ctx, in, args); err != nil {
					return localstack.Command{}, err
				}
			}
			return localstack.Command{Args: append(args,
				"--bind-address="+localstack.Host, "--port="+in.Ports.Number(localstack.MainPort), "--mysqlx=OFF", "--socket=",
				"--skip-name-resolve", "--default-time-zone="+serverOffset,
			)}, nil
		},
	}
}

func initMySQL(ctx context.Context, in localstack.Instance, args []string) error {
	script := filepath.Join(in.Dir, "init.sql")
	statements := fmt.Sprintf("CREATE USER %[1]s IDENTIFIED BY '%[2]s';\nGRANT ALL ON *.* TO %[1]s WITH GRANT OPTION;\n",
		databaseUser, databasePassword)
	if err := os.WriteFile(script, []byte(statements), 0o600); err != nil {
		return err
	}
	return localstack.Command{Args: slices.Concat(args, []string{"--initialize", "--init-file=" + script})}.Run(ctx, in.Dir)
}

func openMySQL(address, name string) (*sql.DB, error) {
	config := mysql.NewConfig()
	config.User, config.Passwd, config.Net, config.Addr, config.DBName = databaseUser, databasePassword, "tcp", address, name
	config.MultiStatements, config.ParseTime = true, true
	config.Params = map[string]string{"time_zone": "'+00:00'"}
	connector, err := mysql.NewConnector(config)
	if err != nil {
		return nil, err
	}
	return sql.OpenDB(connector), nil
}
