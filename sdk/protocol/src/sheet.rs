//! Text for a CSV file that a spreadsheet will open.

/// A cell of somebody's text. What could begin a formula gets an apostrophe before it; also after a semicolon or a
/// tab, where a spreadsheet that splits on those would begin a cell.
pub fn cell(text: &str) -> String {
    let (mut cell, mut is_at_start) = (String::with_capacity(text.len()), true);
    for letter in text.chars() {
        cell.extend((is_at_start && "=+-@＝＋－＠".contains(letter)).then_some('\''));
        cell.push(letter);
        is_at_start = ";\t\r\n".contains(letter) || (is_at_start && (letter.is_whitespace() || letter == '"'));
    }
    cell
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_text_can_begin_a_formula_whichever_separator_the_spreadsheet_expects() {
        for (text, expected) in [
            ("=1+1", "'=1+1"),
            (" @SUM(A1)", " '@SUM(A1)"),
            ("-2", "'-2"),
            ("＝1", "'＝1"),
            ("a;=1", "a;'=1"),
            ("a;\"+1", "a;\"'+1"),
            ("西門町 A-1", "西門町 A-1"),
        ] {
            assert_eq!(cell(text), expected);
        }
    }
}
