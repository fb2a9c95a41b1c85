//! A result as text, read by column name. A NULL or a value that does not parse loses only itself; a column
//! that is missing fails the read.

use std::ops::Range;
use std::str::FromStr;

use super::missing_columns::MissingColumns;
use super::query::QueryName;

const USUAL_CELL_BYTES: usize = 16;

#[derive(Clone, Debug, Default)]
pub struct Rows {
    /// The columns' names, and each one's place among them.
    header: String,
    columns: Vec<Range<usize>>,
    text: String,
    /// Row by row, each cell's place in `text`.
    cells: Vec<Option<Range<usize>>>,
    pub(super) origin: Option<(QueryName, MissingColumns)>,
}

#[derive(Clone, Copy)]
pub struct Row<'a> {
    rows: &'a Rows,
    cells: &'a [Option<Range<usize>>],
}

impl Rows {
    pub fn push<'a>(
        &mut self,
        columns: impl Iterator<Item = &'a str>,
        cells: impl Iterator<Item = Option<&'a [u8]>>,
    ) {
        if self.columns.is_empty() {
            self.header
                .reserve(columns.size_hint().0 * USUAL_CELL_BYTES);
            self.columns.extend(columns.map(|name| {
                let start = self.header.len();
                self.header.push_str(name);
                start..self.header.len()
            }));
            self.header.make_ascii_lowercase();
            self.text.reserve(self.columns.len() * USUAL_CELL_BYTES);
        }
        self.cells.reserve(self.columns.len());
        for cell in cells {
            let start = self.text.len();
            self.text
                .push_str(&String::from_utf8_lossy(cell.unwrap_or_default()));
            self.cells.push(cell.map(|_| start..self.text.len()));
        }
    }

    /// From a header line and rows, with `|` between cells and `NULL` for none.
    #[cfg(test)]
    pub fn from_table(table: &str) -> Self {
        let mut lines = table
            .lines()
            .filter(|line| !line.trim().is_empty())
            .map(|line| line.split('|').map(str::trim));
        let header = lines.next().unwrap();
        let mut rows = Self::default();
        for line in lines {
            rows.push(
                header.clone(),
                line.map(|cell| (cell != "NULL").then_some(cell.as_bytes())),
            );
        }
        rows
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = Row<'_>> + Clone {
        self.cells
            .chunks_exact(self.columns.len().max(1))
            .map(|cells| Row { rows: self, cells })
    }

    /// The first row; if there is none, a row whose every cell is NULL.
    pub fn first(&self) -> Row<'_> {
        self.iter().next().unwrap_or(Row {
            rows: self,
            cells: &[],
        })
    }

    pub fn is_empty(&self) -> bool {
        self.cells.is_empty()
    }

    /// In lower case.
    pub fn columns(&self) -> impl ExactSizeIterator<Item = &str> {
        self.columns.iter().map(|name| &self.header[name.clone()])
    }

    /// For [`Row::cell`].
    pub fn position(&self, column: &str) -> Option<usize> {
        self.columns()
            .position(|name| name.eq_ignore_ascii_case(column))
    }

    /// Of the values, with one more for each cell.
    pub fn bytes(&self) -> usize {
        self.text.len() + self.cells.len()
    }

    pub fn truncate(&mut self, rows: usize) {
        self.cells.truncate(rows * self.columns.len());
    }

    /// Every cell is found this way, so the lengths are compared first.
    fn index(&self, column: &str) -> Option<usize> {
        let (header, column) = (self.header.as_bytes(), column.as_bytes());
        (self.columns.iter()).position(|name| {
            name.end - name.start == column.len() && header[name.start..name.end] == *column
        })
    }

    /// A result without rows does not tell its columns.
    pub(super) fn lacks(&self, column: &str) -> bool {
        !self.is_empty() && self.index(column).is_none()
    }

    /// In a result of name and value pairs, such as SHOW STATUS gives, the value for `name`.
    pub fn named<T: FromStr>(&self, name: &str) -> Option<T> {
        self.named_text(name)?.parse().ok()
    }

    pub fn named_text(&self, name: &str) -> Option<&str> {
        let row = self.iter().find(|row| {
            row.cell(0)
                .is_some_and(|cell| cell.eq_ignore_ascii_case(name))
        })?;
        row.cell(1)
    }
}

impl<'a> Row<'a> {
    pub fn cell(self, index: usize) -> Option<&'a str> {
        self.rows.text.get(self.cells.get(index)?.clone()?)
    }

    /// `column` is in lower case, whatever the server sent.
    pub fn optional_text(self, column: &str) -> Option<&'a str> {
        let index = self.rows.index(column);
        if let (None, Some((query, missing))) = (index, &self.rows.origin)
            && !self.cells.is_empty()
        {
            missing.note(query, column);
        }
        self.cell(index?)
    }

    /// For a column that only some versions, or only some of the queries that share a reader, have.
    pub fn get_if_present<T: FromStr>(self, column: &str) -> Option<T> {
        (!self.rows.lacks(column)).then(|| self.get(column))?
    }

    /// Empty for NULL.
    pub fn text(self, column: &str) -> &'a str {
        self.optional_text(column).unwrap_or_default()
    }

    pub fn get<T: FromStr>(self, column: &str) -> Option<T> {
        self.optional_text(column)?.parse().ok()
    }

    /// An age; the server's clock can make one slightly negative.
    pub fn seconds(self, column: &str) -> Option<f64> {
        self.get::<f64>(column)
            .filter(|seconds| seconds.is_finite())
            .map(|seconds| seconds.max(0.0))
    }

    pub fn is_true(self, column: &str) -> bool {
        matches!(self.text(column), "t" | "1" | "on" | "ON" | "YES")
    }

    /// `done / total`, if both are known.
    pub fn ratio(self, done: &str, total: &str) -> Option<f64> {
        let total = self.get::<f64>(total).filter(|total| *total > 0.0)?;
        Some((self.get::<f64>(done)? / total).clamp(0.0, 1.0))
    }
}
