#pragma once

#include <QString>

#include "engine/timeline/Snapshot.h"
#include "views/Theme.h"
#include "views/text/Wording.h"

namespace passlens::views {

/// Writes the rich text of the inspector and of a run's results. A std::string_view is plain text, and a QString is
/// markup that one of these functions made.
class Page {
public:
  static constexpr int kShortKeys = 24, kUsualKeys = 42, kLongKeys = 60;

  explicit Page(const Theme& theme) : theme_(theme) {}

  void title(std::string_view text, std::string_view subtitle, const QColor& colour);
  /// Its heading appears only if something follows. The keys of its fields get `keyPercent` of the width.
  void section(std::string_view heading, int keyPercent = kUsualKeys);
  void field(std::string_view key, std::string_view value);
  void markupField(const QString& key, const QString& value);
  void paragraph(const QString& markup);
  void code(std::string_view text, const QColor& colour);
  /// A row with a bar that is `share` of the full length.
  void bar(const QString& key, double share, std::string_view value, const QColor& colour);

  QString link(const Location& where, std::string_view text) const;
  QString link(engine::Moment step, std::string_view text) const;
  QString faint(std::string_view text) const { return coloured(text, theme_.faintText); }
  static QString coloured(std::string_view text, const QColor& colour);

  const Theme& theme() const { return theme_; }
  QString html() &&;

private:
  void add(const QString& markup, bool isRow);
  QString anchor(const QString& target, std::string_view text) const;

  const Theme& theme_;
  QString html_;
  QString pendingHeading_;
  int keyPercent_ = kUsualKeys;
  bool inTable_ = false;
};

/// Where a link of a Page leads.
std::variant<Location, engine::Moment> targetOf(const QString& link);

}  // namespace passlens::views
