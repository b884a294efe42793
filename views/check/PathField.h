#pragma once

#include <QWidget>
#include <filesystem>
#include <functional>

class QLineEdit;

namespace passlens::views {

/// A path that can be typed, or picked with buttons beside it.
class PathField : public QWidget {
public:
  /// Gets the present text, and gives the new one, or an empty one to keep it.
  using Picker = std::function<QString(const QString&)>;

  explicit PathField(const char* name, const QString& placeholder = {});

  void addButton(const QString& text, const Picker& pick);
  QLineEdit& edit() const { return *edit_; }
  std::filesystem::path path() const;

private:
  QLineEdit* edit_;
};

}  // namespace passlens::views
