unit Counters;
{$mode objfpc}
interface

type
  TCounter = class
    Total: integer;
    procedure Add(amount: integer);
    procedure Reset;
  end;

implementation

procedure TCounter.Add(amount: integer);
begin                                           // calls: 6
  if amount > 0 then                            // count: 6
    Total := Total + amount                     // count: 5
  else
    Total := Total - 1;                         // count: 1
end;

procedure TCounter.Reset;
begin
  Total := 0;
end;

end.
