#pragma once

#include <QWidget>

#include "app/window/document/Document.h"

namespace passlens::app {

/// Whether it has phases.
bool isLowered(const Model& model);

/// A line with a button that goes to the lowered model, for a view that has nothing to show until `pass` has run.
/// If the pipeline does not lower, the button makes it do so.
class LoweringOffer : public QWidget {
public:
  /// It is hidden from that pass on, and while `isWanted` says no.
  LoweringOffer(Document& document, std::string_view pass, const QString& text, std::function<bool()> isWanted = {});

  void refresh();

private:
  void jump() const;

  Document& document_;
  std::string_view pass_;
  std::function<bool()> isWanted_;
};

}  // namespace passlens::app
