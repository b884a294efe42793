#pragma once

#include <QSettings>

namespace passlens::app {

/// The user's stored settings: theme, geometry, places of docks, recent files.
class Preferences {
public:
  /// With None, nothing is read or written.
  enum class Memory { Keep, None };

  explicit Preferences(Memory memory) : keeps_(memory == Memory::Keep) {}

  QVariant value(const char* key) const { return keeps_ ? QSettings().value(key) : QVariant(); }
  void setValue(const char* key, const QVariant& value) const {
    if (keeps_) QSettings().setValue(key, value);
  }

private:
  bool keeps_;
};

}  // namespace passlens::app
