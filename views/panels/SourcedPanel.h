#pragma once

#include "views/Job.h"
#include "views/Widgets.h"

namespace passlens::views {

/// A panel that shows one plain value, such as a Table. If the value cannot be made, its `whenEmpty` says why.
template <class Content>
class SourcedPanel : public LazyPanel {
public:
  /// It is called on another thread, once the panel can be seen.
  void setSource(std::function<Content()> source) {
    source_ = std::move(source);
    job_.cancel();
    invalidate();
  }

protected:
  SourcedPanel(const QString& name, const QString& activity) : job_(this, activity) {
    setObjectName(name);
    connect(&job_, &Job::failed, this, [this](const QString& message) {
      adopt(std::make_shared<Content>(Content{.whenEmpty = message.toStdString()}));
    });
  }

  virtual void adopt(std::shared_ptr<const Content> content) = 0;

  /// The value is the same in every theme.
  void changeEvent(QEvent* /*event*/) override { update(); }

private:
  void refresh() override {
    if (!source_) return;
    job_.start([this, source = source_](const std::stop_token&) {
      return [this, content = std::make_shared<const Content>(source())] { adopt(content); };
    });
  }

  std::function<Content()> source_;
  Job job_;
};

}  // namespace passlens::views
