#pragma once

#include <QPainter>
#include <QWidget>

#include "views/answers/AnswerPictures.h"

namespace passlens::views {

class AnswerView : public QWidget {
public:
  AnswerView() {
    setObjectName("answer");
    setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Ignored);
  }

  /// They may be null.
  void setPictures(std::shared_ptr<const AnswerPictures> pictures) {
    pictures_ = std::move(pictures);
    update();
  }
  const std::shared_ptr<const AnswerPictures>& pictures() const { return pictures_; }

protected:
  void paintEvent(QPaintEvent* /*event*/) override {
    QPainter painter(this);
    if (pictures_) pictures_->paint(painter, rect(), currentTheme());
  }

private:
  std::shared_ptr<const AnswerPictures> pictures_;
};

}  // namespace passlens::views
