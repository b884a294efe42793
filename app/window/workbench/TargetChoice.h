#pragma once

#include "app/window/workbench/Preferences.h"
#include "engine/target/Target.h"

namespace passlens::app {

/// The target that the user has chosen in a window, and the Python that has the runtimes.
class TargetChoice : public QObject {
  Q_OBJECT

public:
  explicit TargetChoice(Preferences preferences)
      : preferences_(preferences), python_(preferences.value("python").toString().toStdString()) {}

  std::optional<engine::Target> chosen() const { return chosen_ ? std::optional(withPython(*chosen_)) : std::nullopt; }
  void choose(std::optional<engine::Target> target) {
    chosen_ = std::move(target);
    Q_EMIT changed();
  }

  /// As Target::python.
  const std::string& python() const { return python_; }
  void setPython(const QString& python) {
    python_ = python.toStdString();
    preferences_.setValue("python", python);
    Q_EMIT changed();
  }

  /// Those that give values to compare: the known ones, in float16 too where that matters, and the user's own.
  std::vector<engine::Target> comparable() const;

Q_SIGNALS:
  void changed();

private:
  engine::Target withPython(engine::Target target) const {
    target.python = python_;
    return target;
  }

  Preferences preferences_;
  std::string python_;
  std::optional<engine::Target> chosen_;
};

}  // namespace passlens::app
