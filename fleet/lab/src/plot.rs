//! A sweep as a picture, in SVG or PNG.

use std::error::Error;
use std::path::Path;

use plotters::coord::Shift;
use plotters::prelude::*;
use serde_json::Value;

use crate::report::{Figures, Report};

/// Built in, so that a computer with no fonts can plot. Its licence is beside it.
const FONT: &[u8] = include_bytes!("../font/DejaVuSans-Latin1.ttf");
const FAMILY: &str = "sans-serif";
const WIDTH: u32 = 760;
const PANEL_HEIGHT: u32 = 330;
const HEADING_HEIGHT: u32 = 60;
/// Okabe and Ito's, which colour-blind readers can tell apart.
const COLOURS: [RGBColor; 4] =
    [RGBColor(0, 114, 178), RGBColor(213, 94, 0), RGBColor(0, 158, 115), RGBColor(204, 121, 167)];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Svg,
    Png,
}

impl Format {
    pub fn of(path: &Path) -> Result<Self, String> {
        match path.extension().and_then(|extension| extension.to_str()).map(str::to_ascii_lowercase).as_deref() {
            Some("svg") => Ok(Self::Svg),
            Some("png") => Ok(Self::Png),
            _ => Err("a plot's name must end in .svg or .png".to_owned()),
        }
    }
}

/// One line: a report for each of the sweep's values.
#[derive(Clone, Copy, Debug)]
pub struct Line<'a> {
    pub name: &'a str,
    pub reports: &'a [Report],
}

/// The win rate, and below it the payouts that are known.
#[derive(Clone, Copy, Debug)]
pub struct Plot<'a> {
    pub title: &'a str,
    pub key: &'a str,
    pub values: &'a [Value],
    pub lines: &'a [Line<'a>],
}

type Panel = (&'static str, fn(&Figures) -> Option<f64>);

impl Plot<'_> {
    pub fn render(&self, format: Format) -> Result<Vec<u8>, String> {
        plotters::style::register_font(FAMILY, FontStyle::Normal, FONT).map_err(|_| "the built-in font is damaged")?;
        self.encode(format).map_err(|error| format!("cannot draw the plot: {error}"))
    }

    fn reports(&self) -> impl Iterator<Item = &Report> {
        self.lines.iter().flat_map(|line| line.reports)
    }

    fn encode(&self, format: Format) -> Result<Vec<u8>, Box<dyn Error>> {
        let panels: [Panel; 3] = [
            ("win rate, %", |figures| Some(figures.win_rate * 100.0)),
            ("payout, % of takings", |figures| figures.payout_percent),
            ("payout if all buy the best bundle, %", |figures| figures.best_bundle_payout_percent),
        ];
        let is_known = |(_, figure): &&Panel| self.reports().any(|report| figure(&report.figures).is_some());
        let panels = &panels[..1 + panels[1..].iter().take_while(is_known).count()];
        let size = (WIDTH, HEADING_HEIGHT + PANEL_HEIGHT * panels.len() as u32);
        if format == Format::Svg {
            let mut text = String::new();
            self.draw(&SVGBackend::with_string(&mut text, size).into_drawing_area(), panels)
                .map_err(|e| e.to_string())?;
            return Ok(text.into_bytes());
        }
        let (mut pixels, mut file) = (vec![0; (size.0 * size.1 * 3) as usize], Vec::new());
        self.draw(&BitMapBackend::with_buffer(&mut pixels, size).into_drawing_area(), panels)
            .map_err(|e| e.to_string())?;
        let mut encoder = png::Encoder::new(&mut file, size.0, size.1);
        encoder.set_color(png::ColorType::Rgb);
        let mut writer = encoder.write_header()?;
        writer.write_image_data(&pixels)?;
        writer.finish()?;
        Ok(file)
    }

    fn draw<B: DrawingBackend>(
        &self,
        page: &DrawingArea<B, Shift>,
        panels: &[Panel],
    ) -> Result<(), DrawingAreaErrorKind<B::ErrorType>> {
        page.fill(&WHITE)?;
        let plays = self.reports().next().map_or(0, |report| report.plays);
        let standing = if self.reports().all(|report| report.calibrated) { "Calibrated" } else { "Uncalibrated" };
        let note = format!("{standing} forecast; {plays} games a point; bars are 95% intervals");
        page.draw_text(self.title, &(FAMILY, 20).into(), (20, 12))?;
        page.draw_text(&note, &(FAMILY, 14).into_font().color(&BLACK.mix(0.65)), (20, 38))?;

        // Values that are not numbers, such as policies, stand side by side and are not joined.
        let numbers: Option<Vec<f64>> = self.values.iter().map(Value::as_f64).collect();
        let xs = numbers.clone().unwrap_or_else(|| (0..self.values.len()).map(|index| index as f64).collect());
        let (left, right) = xs.iter().fold((f64::MAX, f64::MIN), |(left, right), x| (left.min(*x), right.max(*x)));
        let pad = if numbers.is_some() && left < right { (right - left) * 0.04 } else { 0.5 };
        let label = |x: &f64| match (&numbers, self.values.get(*x as usize).filter(|_| x.fract() == 0.0 && *x >= 0.0)) {
            (Some(_), _) => ((x * 1e9).round() / 1e9).to_string(),
            (None, Some(Value::String(text))) => text.clone(),
            (None, value) => value.map(Value::to_string).unwrap_or_default(),
        };

        let areas = page.margin(HEADING_HEIGHT, 0, 0, 0).split_evenly((panels.len(), 1));
        for (area, (name, figure)) in areas.iter().zip(panels) {
            let top = self.reports().filter_map(|report| figure(&report.high)).fold(1.0, f64::max) * 1.05;
            let mut chart = ChartBuilder::on(area)
                .margin(12)
                .x_label_area_size(44)
                .y_label_area_size(60)
                .build_cartesian_2d(left - pad..right + pad, 0.0..top)?;
            let mut mesh = chart.configure_mesh();
            mesh.x_desc(self.key)
                .y_desc(*name)
                .x_label_formatter(&label)
                .y_label_formatter(&|y| ((y * 1e3).round() / 1e3).to_string());
            mesh.label_style((FAMILY, 15)).max_light_lines(0).bold_line_style(BLACK.mix(0.08)).draw()?;
            for (line, colour) in self.lines.iter().zip(COLOURS.iter().cycle()) {
                let ends =
                    |report: &Report| Some([figure(&report.low)?, figure(&report.figures)?, figure(&report.high)?]);
                let mut points: Vec<_> =
                    xs.iter().zip(line.reports).filter_map(|(x, report)| Some((*x, ends(report)?))).collect();
                points.sort_by(|a, b| a.0.total_cmp(&b.0));
                let joined = points.iter().filter(|_| numbers.is_some()).map(|(x, ys)| (*x, ys[1]));
                chart.draw_series(LineSeries::new(joined, colour.stroke_width(2)))?;
                let bars = points
                    .iter()
                    .map(|&(x, [low, y, high])| ErrorBar::new_vertical(x, low, y, high, colour.filled(), 7));
                chart.draw_series(bars)?.label(line.name).legend(|(x, y)| Circle::new((x + 10, y), 4, colour.filled()));
            }
            if self.lines.len() > 1 {
                let first = |end: Option<&Report>| end.and_then(|report| figure(&report.figures));
                let is_rising = first(self.lines[0].reports.first()) < first(self.lines[0].reports.last());
                let corner = if is_rising { SeriesLabelPosition::UpperLeft } else { SeriesLabelPosition::UpperRight };
                let mut legend = chart.configure_series_labels();
                legend.position(corner).label_font((FAMILY, 15)).background_style(WHITE.mix(0.85)).draw()?;
            }
        }
        page.present()
    }
}
