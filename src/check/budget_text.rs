//! The connection budget as a table.

use crate::human::{printable, shortened};
use crate::report::{Budget, BudgetLine};

const NAME_WIDTH: usize = 40;

pub fn lines(budget: &Budget, indent: &str) -> Vec<String> {
    let header = [
        "pool",
        "instances x size x surge",
        "may open",
        "open now",
        "share",
        "size that fits",
    ];
    let total = |name: &str, connections: u64| {
        let mut row = header.map(|_| String::new());
        (row[0], row[2]) = (name.to_owned(), connections.to_string());
        row
    };
    let mut rows = vec![header.map(str::to_owned)];
    rows.extend(budget.pools.iter().map(row));
    rows.extend([
        total("reserve", budget.reserve),
        total("total", budget.total),
        total("usable slots", budget.usable),
    ]);
    let mut widths = header.map(|_| 0);
    for (column, cell) in rows.iter().flat_map(|row| row.iter().enumerate()) {
        widths[column] = cell.chars().count().max(widths[column]);
    }
    let drawn = |row: &[String; 6]| {
        let cells =
            row.iter()
                .zip(widths)
                .enumerate()
                .map(|(column, (cell, width))| match column {
                    0 => format!("{cell:<width$}"),
                    _ => format!("  {cell:>width$}"),
                });
        format!("{indent}{}", cells.collect::<String>().trim_end())
    };
    rows.iter().map(drawn).collect()
}

fn row(line: &BudgetLine) -> [String; 6] {
    [
        shortened(&printable(&line.name), NAME_WIDTH),
        match line.unlimited {
            true => "unlimited".to_owned(),
            false => format!("{} x {} x {}", line.instances, line.size, line.surge),
        },
        line.demand.to_string(),
        line.used.map_or("?".to_owned(), |used| used.to_string()),
        line.share.to_string(),
        line.fitting_size.to_string(),
    ]
}
