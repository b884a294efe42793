#include "views/panels/Page.h"

#include <QStringList>

#include "views/Widgets.h"

namespace passlens::views {
namespace {

/// Escaped, and cut to a length that is quick to lay out.
QString bounded(std::string_view text) {
  constexpr std::size_t kLongest = 2000;
  return escaped(shortened(text, kLongest));
}

}  // namespace

void Page::add(const QString& markup, bool isRow) {
  if (inTable_ && (!isRow || !pendingHeading_.isEmpty())) {
    html_ += "</table>";
    inTable_ = false;
  }
  html_ += std::exchange(pendingHeading_, {});
  if (isRow && !std::exchange(inTable_, true)) html_ += "<table width='100%' cellspacing='0' cellpadding='2'>";
  html_ += markup;
}

void Page::title(std::string_view text, std::string_view subtitle, const QColor& colour) {
  add(QString("<div style='font-size:18px;font-weight:600;color:%1'>%2</div><div>%3</div><div "
              "style='font-size:6px'>&nbsp;</div>")
          .arg(colour.name(), bounded(text), faint(subtitle)),
      false);
}

void Page::section(std::string_view heading, int keyPercent) {
  keyPercent_ = keyPercent;
  pendingHeading_ =
      QString("<div style='margin-top:%1px;margin-bottom:3px;font-size:11px;font-weight:600;color:%2'>%3</div>")
          .arg(html_.isEmpty() ? "0" : "14", theme_.faintText.name(), qt(heading).toUpper().toHtmlEscaped());
}

void Page::field(std::string_view key, std::string_view value) {
  if (!value.empty()) markupField(faint(key), bounded(value));
}

void Page::markupField(const QString& key, const QString& value) {
  add("<tr><td width='" + QString::number(keyPercent_) + "%'>" + key + "</td><td>" + value + "</td></tr>", true);
}

void Page::paragraph(const QString& markup) { add("<div style='margin:4px 2px'>" + markup + "</div>", false); }

void Page::code(std::string_view text, const QColor& colour) {
  add(QString("<table width='100%' cellspacing='2' cellpadding='5'><tr>"
              "<td bgcolor='%1' style='font-family:\"%2\",monospace;font-size:11px'>%3</td></tr></table>")
          .arg(theme_.tint(colour, 0.1).name(), codeFont(11).family(), bounded(text)),
      false);
}

void Page::bar(const QString& key, double share, std::string_view value, const QColor& colour) {
  const int percent = share > 0 ? qRound(std::clamp(share * 100, 1.0, 99.0)) : 1;
  add(QString("<tr><td width='48%'>%1</td><td valign='middle'><table width='100%' cellspacing='0' cellpadding='0'><tr>"
              "<td width='%2%' bgcolor='%3' style='font-size:6px'></td><td bgcolor='%4' style='font-size:6px'></td>"
              "</tr></table></td><td width='48' align='right' style='white-space:pre'>%5</td></tr>")
          .arg(key, QString::number(percent), colour.name(), theme_.tint(colour, 0.1).name(), escaped(value)),
      true);
}

QString Page::anchor(const QString& target, std::string_view text) const {
  return QString("<a href='%1' style='text-decoration:none;color:%2'>%3</a>")
      .arg(target, theme_.accent.name(), bounded(text));
}

QString Page::link(const Location& where, std::string_view text) const {
  return anchor(QString("entity/%1/%2/%3")
                    .arg(where.module.value)
                    .arg(static_cast<int>(where.entity.kind))
                    .arg(where.entity.value),
                text);
}

QString Page::link(engine::Moment step, std::string_view text) const {
  return anchor(QString("step/%1/%2").arg(step.stage).arg(step.rewrite), text);
}

QString Page::coloured(std::string_view text, const QColor& colour) {
  return "<span style='color:" + colour.name() + "'>" + bounded(text) + "</span>";
}

QString Page::html() && { return inTable_ ? html_ + "</table>" : html_; }

std::variant<Location, engine::Moment> targetOf(const QString& link) {
  const QStringList parts = link.split('/');
  const auto number = [&](int index) { return parts.value(index).toUInt(); };
  if (parts[0] == "step") return engine::Moment{number(1), number(2)};
  Location where{ModuleId{number(1)}};
  where.entity.kind = static_cast<EntityKind>(number(2));
  where.entity.value = number(3);
  return where;
}

}  // namespace passlens::views
