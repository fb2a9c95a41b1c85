//! The forms of MySQL's `ALTER TABLE` that `sqlparser` lacks, and the table options that it shares with `CREATE TABLE`.

use sqlparser::ast::SqlOption;
use sqlparser::tokenizer::Token;

use super::reader::{Parsed, Reader, has_word, refuse};
use crate::preflight::command::{
    Action, Algorithm, AlterTable, Command, Encoding, LockClause, MysqlAction,
};
use crate::sample::schema::RowFormat;

/// Actions of which only the kind matters.
const PLAIN_ACTIONS: [(&str, MysqlAction); 7] = [
    (
        "ALGORITHM [=] NOCOPY",
        MysqlAction::Algorithm(Algorithm::Nocopy),
    ),
    (
        "ALTER INDEX|KEY _ [NOT] VISIBLE|INVISIBLE|IGNORED",
        MysqlAction::Metadata,
    ),
    (
        "ALTER CHECK|CONSTRAINT _ NOT ENFORCED",
        MysqlAction::Metadata,
    ),
    ("ALTER CHECK|CONSTRAINT _ ENFORCED", MysqlAction::Copy),
    ("ENABLE|DISABLE KEYS", MysqlAction::Keys),
    ("FORCE", MysqlAction::Rebuild),
    ("REMOVE PARTITIONING", MysqlAction::Copy),
];

impl Reader<'_> {
    pub fn mysql_alter_table(&mut self) -> Parsed<Command> {
        let online = self.sees("ALTER ONLINE");
        let ignores_duplicates = self.sees("ALTER [ONLINE] IGNORE");
        self.expect("ALTER [ONLINE] [IGNORE] TABLE")?;
        let if_exists = self.eat("IF EXISTS");
        let table = self.name()?;
        let mut actions = Vec::new();
        loop {
            self.mysql_action(&mut actions)?;
            // `sqlparser` takes the comma after a table option, and partitioning needs none before it.
            let parted = self.parser.get_current_token().token == Token::Comma || self.eat(",");
            if !parted && !self.sees("PARTITION|REMOVE BY|PARTITIONING") {
                break;
            }
        }
        actions.extend(online.then_some(Action::Mysql(MysqlAction::Lock(LockClause::None))));
        actions.extend(ignores_duplicates.then_some(Action::Mysql(MysqlAction::Copy)));
        Ok(Command::AlterTable(AlterTable {
            table,
            if_exists,
            only: false,
            actions,
        }))
    }

    pub fn mysql_action(&mut self, actions: &mut Vec<Action>) -> Parsed<()> {
        // MariaDB's. The action is taken to have its effect.
        self.lift("KEY|INDEX", "IF [NOT] EXISTS", ",");
        let converts = self.eat("CONVERT TO");
        let mut options = self.table_options()?.into_iter();
        let action = if converts {
            let Some(MysqlAction::DefaultEncoding(encoding)) = options.next() else {
                return self.expected("a character set");
            };
            Action::Mysql(MysqlAction::Convert(encoding))
        } else if let Some(first) = options.next() {
            Action::Mysql(first)
        } else if let Some(action) = self.partition_action()? {
            Action::Mysql(action)
        } else if self.eat("ADD [COLUMN] (") {
            actions.extend(self.list(|reader| reader.element(false))?);
            return self.expect(")");
        } else {
            self.single_action()?
        };
        actions.push(action);
        actions.extend(options.map(Action::Mysql));
        Ok(())
    }

    fn single_action(&mut self) -> Parsed<Action> {
        let plain = PLAIN_ACTIONS.into_iter().find(|(words, _)| self.eat(words));
        Ok(if let Some((_, action)) = plain {
            Action::Mysql(action)
        } else if self.eat("ADD") {
            self.addition()?
        } else if self.sees("MODIFY|CHANGE") {
            let renames = self.sees("CHANGE");
            self.eat("_ [COLUMN] [IF] [EXISTS]");
            let from = renames.then(|| self.identifier()).transpose()?;
            let column = self.column()?;
            Action::Mysql(MysqlAction::Modify {
                from: from.unwrap_or_else(|| column.name.clone()),
                column,
            })
        } else if self.eat("DROP KEY") {
            Action::Mysql(MysqlAction::DropIndex(self.identifier()?))
        } else if self.eat("DROP CHECK") {
            Action::DropConstraint {
                name: self.identifier()?,
                cascade: false,
            }
        } else if self.eat("RENAME INDEX|KEY") {
            let from = self.identifier()?;
            self.expect("TO")?;
            let to = self.identifier()?;
            Action::RenameConstraint { from, to }
        } else if !self.sees("RENAME COLUMN|TO|AS") && self.eat("RENAME") {
            let name = self.parser.parse_object_name(false)?;
            self.rename_to(&name)?
        } else if self.eat("ALTER [COLUMN] _ SET VISIBLE|INVISIBLE") {
            Action::SetDefault
        } else if self.eat("ORDER BY") {
            self.list(|reader| reader.expect("_ [ASC|DESC]"))?;
            Action::Mysql(MysqlAction::Copy)
        } else {
            self.standard_action()?
        })
    }

    /// A character set and the collation after it come as one.
    pub fn table_options(&mut self) -> Parsed<Vec<MysqlAction>> {
        let mut actions = Vec::new();
        for option in self.parser.parse_plain_options()? {
            match (actions.last_mut(), table_option(&option)?) {
                (Some(MysqlAction::DefaultEncoding(first)), MysqlAction::DefaultEncoding(next)) => {
                    first.charset = next.charset.or(first.charset.take());
                    first.collation = next.collation.or(first.collation.take());
                }
                (_, action) => actions.push(action),
            }
        }
        if self.eat("PAGE_CHECKSUM|TRANSACTIONAL [=] _") {
            actions.push(MysqlAction::Rebuild);
            self.eat("PAGE_CHECKSUM|TRANSACTIONAL [=] _");
        }
        Ok(actions)
    }

    pub fn partitioning(&mut self) -> bool {
        let partitioned = self.eat("PARTITION BY [LINEAR] HASH|KEY|RANGE|LIST [COLUMNS] ()");
        if partitioned {
            self.eat_all(&[
                "PARTITIONS|SUBPARTITIONS _",
                "SUBPARTITION BY [LINEAR] HASH|KEY ()",
                "()",
            ]);
        }
        partitioned
    }

    fn partition_action(&mut self) -> Parsed<Option<MysqlAction>> {
        if self.partitioning() {
            Ok(Some(MysqlAction::Copy))
        } else if !self.sees("ADD PARTITION PARTITIONS")
            && self.eat("ADD PARTITION [IF] [NOT] [EXISTS]")
        {
            // Only RANGE and LIST partitions have values; a new HASH or KEY partition takes rows from the others.
            let bounded = has_word(&self.group()?, "VALUES");
            Ok(Some(if bounded {
                MysqlAction::ChangePartitions
            } else {
                MysqlAction::MovePartitionRows
            }))
        } else if self.eat("DROP|TRUNCATE PARTITION [IF] [EXISTS]") {
            self.list(Self::identifier)?;
            Ok(Some(MysqlAction::ChangePartitions))
        } else if self.eat_any(&["ADD PARTITION PARTITIONS _", "COALESCE PARTITION _"]) {
            Ok(Some(MysqlAction::MovePartitionRows))
        } else if self.eat("REORGANIZE|REBUILD|OPTIMIZE PARTITION") {
            self.list(Self::identifier)?;
            self.eat("INTO ()");
            Ok(Some(MysqlAction::MovePartitionRows))
        } else {
            Ok(None)
        }
    }
}

fn table_option(option: &SqlOption) -> Parsed<MysqlAction> {
    let (key, value) = match option {
        SqlOption::KeyValue { key, value } => (key.to_string(), value.to_string()),
        SqlOption::NamedParenthesizedList(list) => {
            let name = list.name.as_ref().map(ToString::to_string);
            (list.key.to_string(), name.unwrap_or_default())
        }
        SqlOption::Comment(_) => return Ok(MysqlAction::Option),
        SqlOption::TableSpace(_) => return Ok(MysqlAction::Rebuild),
        _ => Default::default(),
    };
    let value = value.trim_matches(['\'', '`']).to_lowercase();
    Ok(match key.trim_start_matches("DEFAULT ") {
        "ENGINE" => MysqlAction::Engine(value),
        "CHARSET" | "CHARACTER SET" => MysqlAction::DefaultEncoding(Encoding {
            charset: Some(value),
            ..Encoding::default()
        }),
        "COLLATE" => MysqlAction::DefaultEncoding(Encoding {
            collation: Some(value),
            ..Encoding::default()
        }),
        "AUTO_INCREMENT" | "COMPRESSION" | "STATS_PERSISTENT" | "STATS_AUTO_RECALC"
        | "STATS_SAMPLE_PAGES" | "MAX_ROWS" | "MIN_ROWS" | "AVG_ROW_LENGTH" | "PACK_KEYS"
        | "CHECKSUM" => MysqlAction::Option,
        "ROW_FORMAT" => MysqlAction::RowFormat(value.parse().unwrap_or_default()),
        "KEY_BLOCK_SIZE" if value != "0" => MysqlAction::RowFormat(RowFormat::Compressed),
        "KEY_BLOCK_SIZE" => MysqlAction::Rebuild,
        "ENCRYPTION" => MysqlAction::Copy,
        _ => return refuse(format!("preflight does not know what {key} costs")),
    })
}
